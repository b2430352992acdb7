from incog.cli.main import main

main()
