import logging
import re
import warnings

import pytest

from recbole_poi.server.logs import keeping_the_log
from tests.servers import LOG_LINE


@pytest.mark.filterwarnings("always")
def test_a_librarys_failure_is_logged_by_where_it_happened_and_not_by_what_it_quotes(capsys):
    place = "my-home"
    with keeping_the_log():
        try:
            raise KeyError(place)
        except KeyError:
            logging.getLogger("asyncio").exception("A task failed")
        warnings.warn("Something is deprecated", stacklevel=1)
    log = capsys.readouterr().err
    assert all(re.match(LOG_LINE, line) for line in log.splitlines())
    assert re.search(r"ERROR .* A task failed\n.* KeyError in\n(?s:.*) WARNING .* Something is deprecated", log)
    assert place not in log
