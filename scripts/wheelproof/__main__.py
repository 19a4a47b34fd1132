from wheelproof.cli.main import main

main()
