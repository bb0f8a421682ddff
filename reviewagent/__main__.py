from reviewagent.cli.main import main

main()
