"""Copies a simulation together with the variables that its systems name."""

import copy
import dis
import functools
import gc
import inspect
import io
import itertools
import pickle
import sys
import types
from typing import Any

import cloudpickle

from simkit.common import errors
from simkit.scene import Scene

# What belongs to the notebook's page and not to the world: widgets, plots and open files.
_ON_THE_PAGE = ("ipywidgets", "matplotlib", "_io", "ipykernel", "tqdm")
_MADE_ANEW = ("__dict__", "__weakref__", "_abc_impl", "__builtins__", "__loader__", "__spec__")
_CACHED = type(functools.cache(print))


def independent_copy(sim: Any, runs: bool = True) -> Any:
    """A copy of `sim` that has no way back to it.

    `copy.deepcopy` would share each function, and with it every variable that the function names.
    cloudpickle copies those, and in one pass, so a system's `ball` becomes the copy's ball.
    Unless the copy `runs`, as one for a still picture does not, the user's code is simply shared.
    """
    shared: list[Any] = []

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            is_shared = (module, name) == (__name__, _shared.__name__)
            return shared.__getitem__ if is_shared else super().find_class(module, name)

    written = io.BytesIO()
    pickler = _Pickler(written, sim.world, shared, runs)
    try:
        pickler.dump(sim)
        pickler.dump(pickler.copied_classes)  # The same pickler, so these are the copy's own.
    except (AttributeError, TypeError, RecursionError, pickle.PicklingError) as error:
        raise errors.SimkitError(
            f"this simulation holds, or a system names, something that cannot be copied: {error}"
        ) from error
    unpickler = Unpickler(io.BytesIO(written.getvalue()))
    other = unpickler.load()
    for kind, its_copy in zip(pickler.copied_classes, unpickler.load(), strict=True):
        other.world.count_as(kind, its_copy)
    return other


class _Pickler(cloudpickle.Pickler):
    """Writes a number in place of each thing that the copy is to share, listed in `shared`."""

    def __init__(self, file: io.BytesIO, world: Scene, shared: list[Any], runs: bool) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._world, self._shared, self._runs = world, shared, runs
        self.copied_classes: list[type] = []

    def reducer_override(self, thing: Any) -> Any:
        kind: Any = type(thing)
        if isinstance(thing, type | types.ModuleType):
            return self._class_or_module(thing)
        if kind in (types.FunctionType, _CACHED) and _is_users(thing):
            if not self._runs:
                return self._share(thing)
            if kind is _CACHED:
                return _cached, (thing.__wrapped__, thing.cache_parameters())
            # cloudpickle would only name one that can be imported, and so share its variables.
            return self._dynamic_function_reduce(thing)
        if _is_on_the_page(kind):
            # A live view leads to the world, and so says itself what a copy is to have of it.
            return NotImplemented if hasattr(thing, "sim") else self._share(thing)
        if kind.__module__.startswith("simkit.") and hasattr(kind, "__deepcopy__"):
            return self._share(copy.deepcopy(thing))  # Meshes and tracks never change.
        return super().reducer_override(thing)

    def _class_or_module(self, thing: Any) -> Any:
        """Share it where that is safe, so that `isinstance` and `==` work across both copies."""
        if thing is type:
            return NotImplemented
        if not (self._runs and _is_users(thing) and _is_part_of_the_run(thing, self._world)):
            return self._share(thing)
        if inspect.ismodule(thing):
            return types.ModuleType, (thing.__name__,), _members(thing)
        self.copied_classes.append(thing)
        # The members come later, since they may name the class.
        empty = thing.__name__, thing.__bases__, {"__module__": thing.__module__}
        return type(thing), empty, _members(thing), None, None, _set_members

    def _share(self, thing: Any) -> Any:
        self._shared.append(thing)
        return _shared, (len(self._shared) - 1,)


def _shared(number: int) -> Any:
    """Only its name is written. The reader looks `number` up in its own list."""


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _members(thing: Any) -> dict[str, Any]:
    """What a class or a module holds, less what Python makes anew for each."""
    return {
        name: member
        for name, member in vars(thing).items()
        if name not in _MADE_ANEW and not inspect.ismemberdescriptor(member)
    }


def _set_members(kind: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(kind, name, member)


def _is_part_of_the_run(thing: Any, world: Scene) -> bool:
    """Whether a class or a module is a system's own, holds variables, or leads to `world`."""
    if any(thing in type(getattr(each, "__self__", each)).__mro__ for each in world.systems):
        return True
    is_plain = inspect.ismodule(thing) or thing.__bases__ == (object,)
    members = _members(thing)
    only_variables = any(not name.startswith("__") for name in members) and not any(
        map(inspect.isroutine, members.values())
    )
    is_a_record = is_plain and only_variables and thing not in world.attached_types
    functions = filter(inspect.isfunction, [*world.systems, *members.values()])
    is_written = any(_writes_to(thing, function) for function in functions)
    return is_a_record or is_written or _leads_to(thing, world)


def _writes_to(thing: Any, function: Any) -> bool:
    """Whether `function` has the like of `Thing.count += 1`, or of `Thing.log.append(...)`."""
    for step, after in itertools.pairwise(dis.get_instructions(function)):
        if step.opname == "LOAD_GLOBAL" and function.__globals__.get(step.argval) is thing:
            is_a_list = isinstance(vars(thing).get(after.argrepr), list)
            if is_a_list or after.opname in ("COPY", "STORE_ATTR"):
                return True
    return False


def _leads_to(start: Any, world: Scene) -> bool:
    """Whether the user's code could get from `start` to `world`, by any chain of names."""
    found, seen = [start], {id(start)}
    for thing in found:  # The list grows as it is read.
        if thing is world:
            return True
        if not isinstance(thing, type | types.ModuleType | types.FunctionType):
            kind: Any = type(thing)
            is_apart = _is_on_the_page(kind) and not hasattr(thing, "sim")
            named = [] if is_apart or isinstance(thing, Scene) else gc.get_referents(thing)
        elif not _is_users(thing):
            named = []
        elif inspect.isfunction(thing):
            named = [*_variables(thing), thing.__defaults__, thing.__kwdefaults__]
        else:
            named = [*_members(thing).values(), *getattr(thing, "__bases__", ())]
        for each in named:
            if id(each) not in seen:
                seen.add(id(each))
                found.append(each)
    return False


def _variables(function: Any) -> list[Any]:
    """What `function` reads from outside. `inspect` takes `tick.world` for the name `world`."""
    found, codes = list(function.__closure__ or ()), [function.__code__]
    for code in codes:  # The list grows as it is read.
        codes += filter(inspect.iscode, code.co_consts)
        names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
        found += map(function.__globals__.get, names)
    return found


def _is_users(code: Any) -> bool:
    """Whether a function, class or module is neither simkit's, Python's nor an installed one."""
    home = code.__name__ if inspect.ismodule(code) else code.__module__ or ""
    package, path = home.partition(".")[0], getattr(sys.modules.get(home), "__file__", None)
    installed = package != "__main__" and "-packages" in (path or "")
    return not (installed or package in sys.stdlib_module_names or package == "simkit")


@functools.cache
def _is_on_the_page(kind: type) -> bool:
    return any(base.__module__.partition(".")[0] in _ON_THE_PAGE for base in kind.__mro__)
