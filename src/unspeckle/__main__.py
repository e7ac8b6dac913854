from unspeckle.cli import main

main()
