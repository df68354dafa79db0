"""The command, as `python -m simverdict`."""

from simverdict.cli import main

main()
