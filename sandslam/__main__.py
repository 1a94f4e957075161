from sandslam.cli import main

main()
