"""Rolling stock: the figures of a train, apart from where it is."""

from dataclasses import dataclass

from simkit import errors

GRAVITY_MPS2 = 9.80665


@dataclass(frozen=True)
class RollingStock:
    """A locomotive and its coaches, coupled rigidly."""

    coaches: int = 3
    car_length_m: float = 20.0
    mass_kg: float = 220e3
    rotating_mass_factor: float = 1.07
    max_force_n: float = 260e3
    max_power_w: float = 4.2e6
    max_speed_mps: float = 120 / 3.6
    davis: tuple[float, float, float] = (3500.0, 90.0, 9.0)  # A + B v + C v^2 in newtons.
    brake_mps2: float = 1.0

    def __post_init__(self) -> None:
        errors.integer("coaches", self.coaches, 0, 15)
        errors.within("car_length_m", self.car_length_m, 12, 25)
        errors.within("rotating_mass_factor", self.rotating_mass_factor, 1)
        for name in ("mass_kg", "max_force_n", "max_power_w", "max_speed_mps", "brake_mps2"):
            errors.positive(name, getattr(self, name))
        for coefficient in errors.vector("davis", self.davis):
            errors.within("davis", coefficient, 0)

    @property
    def length_m(self) -> float:
        return (self.coaches + 1) * self.car_length_m

    def tractive_effort_n(self, speed_mps: float) -> float:
        """Limited by force, then by power, and fading out over the last 0.5 m/s."""
        force_n = min(self.max_force_n, self.max_power_w / max(speed_mps, 1e-9))
        return force_n * min(max((self.max_speed_mps - speed_mps) / 0.5, 0.0), 1.0)

    def resistance_n(self, speed_mps: float) -> float:
        a, b, c = self.davis
        return a + (b + c * speed_mps) * speed_mps
