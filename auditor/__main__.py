from afterdelete.auditor.cli import main

main()
