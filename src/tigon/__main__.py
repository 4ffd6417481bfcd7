from tigon.cli.main import main

main()
