import sys

from ugl.cli import main

sys.exit(main())
