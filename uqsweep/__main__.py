from uqsweep.cli import main

main()
