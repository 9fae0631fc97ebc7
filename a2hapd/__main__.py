from a2hapd.cli.main import main

main()
