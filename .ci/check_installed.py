"""Checks an installed package, in an environment that has none of its extras."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import relu_regions as rr

package = Path(rr.__file__).parent
assert package.is_relative_to(sys.prefix), f"{package} is not the installed copy"
assert importlib.util.find_spec("torch") is None, "torch is installed"
assert (package / "py.typed").is_file(), "the package is not marked as typed"
assert any(package.rglob("*.pyi")), "the core has no stubs"
assert rr.count_regions_exact(rr.constructions.sawtooth(10), rr.Box(0, 1)) == 1024

model = Path(__file__).parents[1] / "examples" / "mnist-8-8.npz"
command = [Path(sys.executable).with_name("relu-regions"), "count", model, "--box", "0", "1"]
printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
assert str(rr.count_regions_exact(model, rr.Box(0, 1))) in printed.replace(",", ""), printed
print(f"{package} counts with no extras installed")
