from rewriter.commands import main

raise SystemExit(main())
