from simverdict.cli import main

main()
