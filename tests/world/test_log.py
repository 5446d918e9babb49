from simkit.world.log import Log


def test_a_log_keeps_its_newest_rows_in_order():
    log = Log(["n", "parity"], limit=700, words=["parity"])
    for n in range(1000):
        log.append(n=n, parity="odd" if n % 2 else "even")
    table = log.to_frame()
    assert table.n.tolist() == table.index.tolist() == list(range(300, 1000))
    assert table.parity.tolist() == ["even", "odd"] * 350
