"""The labels of Grafana's span profiles, which only a window's samples can give."""

from harness import windows
from harness.logs import Log


def test_a_window_with_samples_is_sent_with_its_spans(folder, server, once):
    windows.write_window(folder, "a;b 2\n")
    log = Log().row("cpu", 1, "a;b").row("cpu", 2, "a;b", trace=0xABC)
    log.request(0xABC, "GET /cart", 1.9, 2.1).write(folder)
    once()
    (request,) = server.accepted
    assert request.profile.total == 2 * 10**7
    assert request.profile.stacks == {("a", "b"): 2} and request.profile.most_labels == 2
