import os

import psutil
import pytest

from ecluse.system.processes import of_each_running


@pytest.mark.parametrize("error", [psutil.AccessDenied(), psutil.NoSuchProcess(1), OSError(22, "Invalid")])
def test_a_process_that_cannot_be_read_hides_no_other(error):
    def read(process):
        if process.pid != os.getpid():
            raise error
        return "this one"

    assert list(of_each_running(read)) == ["this one"]
