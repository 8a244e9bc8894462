import sys

from rewriter.commands import main

sys.exit(main())
