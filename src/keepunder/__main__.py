import sys

from keepunder.cli import main

sys.exit(main())
