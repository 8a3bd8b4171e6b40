<#
.SYNOPSIS
Runs Gauntlet with every role on Codex. Other arguments are passed on.

.EXAMPLE
.\codex-team.ps1 -RequirementsFile spec.md -Name my-project -MaxIterations 3
#>
[CmdletBinding(PositionalBinding = $false)]
param(
    [string] $RequirementsFile,
    [string] $Name,
    [string] $MaxIterations,
    [Parameter(ValueFromRemainingArguments = $true)] [string[]] $Rest = @()
)

$arguments = @('--profile', 'codex') + $Rest
if ($RequirementsFile) { $arguments += '--requirements-file', $RequirementsFile }
if ($Name) { $arguments += '--name', $Name }
if ($MaxIterations) { $arguments += '--max-iterations', $MaxIterations }

# The start script only sets up. The arguments go straight to Python, since cmd.exe would act on a & or % in them.
$start, $python = 'start.sh', '.tools/venv/bin/python'
if ($env:OS -eq 'Windows_NT') { $start, $python = 'start.bat', '.tools\venv\Scripts\python.exe' }
& (Join-Path $PSScriptRoot $start) --help | Out-Null
if ($LASTEXITCODE -eq 0) { & (Join-Path $PSScriptRoot $python) -I -X utf8 -m gauntlet.cli @arguments }
exit $LASTEXITCODE
