from stormrec.cli import main

main()
