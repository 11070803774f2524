from triagem.cli import main

main()
