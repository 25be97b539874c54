from embinterp.cli import main

main()
