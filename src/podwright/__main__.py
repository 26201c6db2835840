from podwright.cli.main import main

raise SystemExit(main())
