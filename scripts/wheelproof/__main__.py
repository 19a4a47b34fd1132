from wheelproof.cli import main

main()
