"""A copy is independent of its original, and a Simulation resets nothing."""

import functools
import importlib
import threading

import ipywidgets
import pytest

import simkit as sk
from simkit import physics, precision, scene
from simkit.world import gauges
from tests.world.states import bits

NOTEBOOK = """
import functools
from dataclasses import dataclass

import simkit as sk

@dataclass
class Mark:
    pushes: int = 0

    def ball_of(self, tick):  # `world` and `ball` are attributes here, and not the variables.
        return tick.world.ball

world, heard = sk.GameWorld(), []
ball = world.spawn("ball", Mark())
things = {"ball": [ball]}
sim = sk.Simulation(world, focus=ball)

def push(entity):
    entity.position_m += (1, 0, 0)
    entity.get(Mark).pushes += 1
    heard.append(1)

def push_the_ball():
    push(ball)
"""
WAYS = {
    "a global": "def system(tick): push(ball)",
    "a helper": "def system(tick): push_the_ball()",
    "a container": "system = lambda tick: push(things['ball'][0])",
    "the world": "def system(tick): push(world.find('ball'))",
    "the simulation": "def system(tick): push(sim.focus)",
    "a default": "def system(tick, entity=ball): push(entity)",
    "a closure": "system = (lambda entity: lambda tick: push(entity))(ball)",
    "a partial": "system = functools.partial(lambda entity, tick: push(entity), ball)",
    "an object": "class Pusher:\n def __call__(self, tick): push(ball)\nsystem = Pusher()",
    "a method": "class Pusher:\n def run(self, tick): push_the_ball()\nsystem = Pusher().run",
    "a list": "balls = [ball]\nclass P:\n def __call__(self, tick): push(balls[0])\nsystem = P()",
    "a base class": (
        "class Base:\n def go(self): push(ball)\n"
        "class P(Base):\n def go(self, tick): super().go()\nsystem = P().go"
    ),
    "a static method": "class P:\n @staticmethod\n def go(): push(ball)\nsystem = lambda t: P.go()",
    "a class attribute": "class Game: player = ball\nsystem = lambda tick: push(Game.player)",
    "a cache": "find = functools.cache(lambda: ball)\nsystem = lambda tick: push(find())",
    "a module": "import types\nm = types.ModuleType('m')\nm.b = ball\nsystem = lambda t: push(m.b)",
    "a component's method": (
        "import dataclasses\n@dataclasses.dataclass(slots=True)\n"
        "class Leash:\n length_m: int = 2\n def pull(self): push_the_ball()\n"
        "ball.add(Leash())\nsystem = lambda tick: [c.pull() for _, c in tick.stepped(Leash)]"
    ),
    "a view": "view = sk.drive(sim, playing=False)\ndef system(tick): push(view.sim.focus)",
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("home", ["notebook", "module"])
def test_a_copy_is_independent_however_a_system_names_its_entity(way, home, tmp_path, monkeypatch):
    code, names = NOTEBOOK + WAYS[way], {"__name__": "__main__"}
    if home == "notebook":
        exec(code, names)
    else:
        (tmp_path / f"{tmp_path.name}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        names = vars(importlib.import_module(tmp_path.name))
    sim = names["sim"]
    sim.world.add_system(names["system"])
    other = sim.copy()
    again = other.copy()
    other.step(5), sim.step(2), again.step(3)
    balls = [each.world.find("ball") for each in (sim, other, again)]
    assert [ball.position_m[0] for ball in balls] == [2, 5, 3] and len(names["heard"]) == 2
    assert [ball.get(names["Mark"]).pushes for ball in balls] == [2, 5, 3]


TALLIES = {
    "a class": "class Tally: n = 0\ndef system(tick): Tally.n += 1\ncount = lambda: Tally.n",
    "a component's class": (
        "class Shot:\n fired = 0\n def __init__(self): Shot.fired += 1\nball.add(Shot())\n"
        "system, count = lambda tick: Shot(), lambda: Shot.fired - 1"
    ),
    "a list in a class with methods": (
        "class Log:\n rows = []\n def show(self): pass\n"
        "system, count = lambda tick: Log.rows.append(1), lambda: len(Log.rows)"
    ),
    "a module": (
        "import types\nm = types.ModuleType('m')\nm.seen = []\n"
        "system = lambda tick: m.seen.append(1)\ncount = lambda: len(m.seen)"
    ),
    "a list that an object fills": (
        "class Ear:\n def __call__(self, tick): heard.append(1)\n"
        "system, count = Ear(), lambda: len(heard)"
    ),
    "a system's base class": (
        "class Base:\n n = 0\n def hear(self, tick): Base.n += 1\n"
        "class Ear(Base): pass\nsystem, count = Ear().hear, lambda: Base.n"
    ),
}


@pytest.mark.parametrize("way", TALLIES)
def test_a_copy_keeps_its_own_count_though_that_does_not_lead_to_the_world(way):
    exec(NOTEBOOK + TALLIES[way], names := {"__name__": "__main__"})
    sim = names["sim"]
    sim.world.add_system(names["system"])
    sim.step(2)
    (other := sim.copy()).step(5)
    assert names["count"]() == 2
    assert other.focus.get(names["Mark"]) == names["Mark"]()


def test_a_component_whose_method_names_the_world_is_still_found_by_its_class_in_a_copy():
    names = {"__name__": "__main__"}
    exec(NOTEBOOK + "class Leash:\n def pull(self): push_the_ball()\nball.add(Leash())", names)
    ball = names["sim"].copy().copy().world.find("ball")
    ball.get(names["Leash"]).pull()
    assert (ball.position_m[0], names["ball"].position_m[0]) == (1, 0)


def test_a_copy_of_a_superseded_simulation_takes_the_bodies_as_they_move_now():
    world = sk.GameWorld()
    ball = world.spawn("ball", scene.Collider(radius_m=1), physics.Body())
    old = sk.Simulation(world, focus=ball)
    old.run(1)
    sk.Simulation(world, focus=ball).run(1)
    other = old.copy()
    other.run(1)
    assert other.focus.get(physics.Body).velocity_mps[1] == pytest.approx(-3 * 9.80665, rel=1e-4)


def test_a_system_that_steps_its_own_simulation_is_refused():
    sim = sk.Simulation(sk.GameWorld())
    sim.world.add_system(lambda tick: sim.step())
    with pytest.raises(sk.SimkitError, match="inside a tick"):
        sim.step(5)
    assert sim.ticks == 1


def test_a_film_leaves_the_world_alone_and_shows_it_moving(tmp_path):
    names, seen = {"__name__": "__main__"}, []
    exec(NOTEBOOK + WAYS["a global"] + "\nworld.add_system(system)", names)
    note = functools.partial(lambda copy, _: seen.append(copy.focus.position_m[0]))
    sk.film(names["sim"], tmp_path / "a.gif", 0.3, 10, (32, 32), before_frame=note, progress=False)
    assert seen == [0, 6, 12] and names["ball"].position_m[0] == 0


def test_a_copy_reads_the_same_slider_and_refuses_what_cannot_be_copied():
    sim, slider, lock = sk.Simulation(), ipywidgets.FloatSlider(0.25), threading.Lock()
    sim.world.add_system(lambda tick: setattr(sim.train, "throttle", slider.value))
    other = sim.copy()
    slider.value = 0.5
    other.step()
    assert (other.train.throttle, sim.train.throttle) == (0.5, 0)
    sim.world.add_system(lambda tick: lock.locked())
    with pytest.raises(sk.SimkitError, match=r"cannot be copied.*lock"):
        sim.copy()
    assert sk.picture(sim, "chase", size_px=(32, 32)).size == (32, 32)  # A still runs no system.


def test_a_second_simulation_carries_on_and_the_first_is_refused():
    world = sk.GameWorld.generate(seed=7, length_m=600e3)
    first = sk.Simulation(world)
    first.teleport(500e3)
    first.train.throttle = 1
    unbroken = first.copy()
    first.run(10)
    for technique in ("float32", "cells"):
        sk.Simulation(world, technique).run(10)
    unbroken.run(30)
    assert world.trains[0].state == unbroken.train.state
    before = bits(first)
    for attempt in (first.step, lambda: first.run(1)):
        with pytest.raises(sk.SimkitError, match=r"copy\(\).*add_observer"):
            attempt()
    assert bits(first) == before
    first.copy().step()


def test_a_long_drive_is_kept_whole_and_more_thinly(monkeypatch):
    monkeypatch.setattr(gauges, "MAX_TELEMETRY_ROWS", 400)
    sim = sk.Simulation()
    sim.train.autopilot = True
    sliced = sim.copy()
    for each, parts in ((sim, 1), (sliced, 100)):
        for at_m in (1000e3, 3000e3):
            each.teleport(at_m)
            for _ in range(parts):
                each.run(500 / parts)
                each.telemetry_log.count  # noqa: B018 - Looking makes the gauges catch up.
    table = sim.telemetry
    assert table.equals(sliced.telemetry) and len(table) <= 400
    assert table.reset[table.reset != ""].index.tolist() == [0, 2001]
    assert table.time_s.diff().max() <= 8 and table.time_s.diff().tail(40).eq(0.25).all()
    assert precision.Trip.recorded(sim).length_m == pytest.approx(table.travelled_m.max(), rel=2e-3)


def test_saving_never_replaces_a_file_of_another_kind(tmp_path):
    for name, text in (("yard.yaml", "entities: []"), ("yard.json", '{"entities": []}')):
        (path := tmp_path / name).write_text(text)
        with pytest.raises(sk.SimkitError, match=name):
            sk.Simulation(sk.GameWorld.load(path)).save(path)
        assert path.read_text() == text


def test_too_many_bodies_are_refused_before_any_is_placed(monkeypatch):
    world = sk.GameWorld.generate()
    monkeypatch.setattr(sk.GameWorld, "spawn", None)
    parts = scene.Collider(radius_m=1), physics.Body()
    with pytest.raises(sk.SimkitError, match="at most 10,000 bodies"):
        world.place("ball", *parts, chainage_m=0, every_m=50, until_m=4.9e6)
