from gauntlet.cli.main import main

main()
