from _oars.cli.main import main

main()
