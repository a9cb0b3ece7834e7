"""How clients start the daemon. People use `waypost serve`."""

import sys

from waypost_server.daemon import main

sys.exit(main(standalone="--standalone" in sys.argv[1:]))
