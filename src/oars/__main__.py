from oars.cli import main

main()
