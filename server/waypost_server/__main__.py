"""How clients start the daemon. People use `waypost serve`."""

import gc
import sys

# Until the daemon has imported all that it needs.
gc.disable()

from waypost_server.daemon import main  # noqa: E402

sys.exit(main(standalone="--standalone" in sys.argv[1:]))
