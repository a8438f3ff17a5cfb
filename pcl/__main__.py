from pcl.cli import main

main()
