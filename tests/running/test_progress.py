import io
import sys
from unittest.mock import Mock

import pytest

import bayesift as bs
from bayesift.running import progress


@pytest.mark.parametrize("wanted", [None, True])
def test_a_program_without_standard_error_can_fit(hald, monkeypatch, wanted):
    monkeypatch.setattr(sys, "stderr", None)
    assert bs.fit("y ~ .", hald, progress=wanted).exactness == "exact"


@pytest.mark.parametrize("wanted", [None, False])
def test_standard_error_may_be_closed_or_lead_to_a_log(hald, monkeypatch, wanted):
    (closed := io.StringIO()).close()
    for stream in (closed, Mock(spec=["write", "flush"])):
        monkeypatch.setattr(sys, "stderr", stream)
        assert bs.fit("y ~ .", hald, progress=wanted).exactness == "exact"


@pytest.mark.parametrize(("wanted", "last"), [(None, [""]), (True, [])])
def test_a_notebook_gets_each_step_once_and_keeps_only_a_bar_that_was_asked_for(
    monkeypatch, wanted, last
):
    monkeypatch.setitem(sys.modules, "IPython", ipython := Mock())
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    bar = progress.ProgressBar(wanted)
    for share in (0.5, 0.501, 1.2):
        bar.update(share, "a < b")
    bar.close()
    shown = [call.args[0] for call in ipython.display.display().update.call_args_list]
    assert [each["text/plain"] for each in shown] == ["a < b 50%", "a < b 100%", *last]
    assert shown[0]["text/html"] == '<progress value="0.50"></progress> a &lt; b 50%'
