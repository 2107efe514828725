from .cells import main

main()
