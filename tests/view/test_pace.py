import pytest

from simkit.view.pace import Pace


def frames_sent(seconds, browser_fps):
    """How many frames go out in each second to a browser that draws at this rate."""
    pace, sent, since_answer = Pace(), [0] * seconds, 0
    for moment in range(seconds * 60):
        if pace.allows(moment / 60):
            pace.sent(moment / 60)
            sent[moment // 60] += 1
            since_answer += 1
        if browser_fps and moment % 18 == 17:
            pace.answered(max(since_answer - round(browser_fps * 0.3), 0))
            since_answer = 0
    return sent


@pytest.mark.parametrize("browser_fps", [10, 20, 60])
def test_frames_go_out_about_as_fast_as_the_browser_draws(browser_fps):
    assert sum(frames_sent(10, browser_fps)[5:]) / 5 == pytest.approx(browser_fps, rel=0.35)


def test_a_silent_browser_gets_one_frame_a_second():
    assert max(frames_sent(10, browser_fps=0)[2:]) == 1
