"""What the build loop and the quality rounds share: journalled calls, history and gates."""
