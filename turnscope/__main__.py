from turnscope.cli import main

main()
