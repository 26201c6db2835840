from podwright.app.main import main

raise SystemExit(main())
