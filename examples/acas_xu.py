"""The exact Lipschitz constant and output range of a network, such as one of ACAS Xu's, on a property's box."""

import argparse
import math
from pathlib import Path

import relu_regions as rr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="an ONNX file")
parser.add_argument("property", type=Path, help="a VNN-LIB file")
arguments = parser.parse_args()

network = rr.as_network(arguments.model)
for case in rr.read_vnnlib(arguments.property).cases:
    print(f"regions: {rr.count_regions_exact(network, case.domain):,}")
    for norm in 1, 2, math.inf:
        print(f"Lipschitz constant in the {norm}-norm: {rr.lipschitz_constant(network, case.domain, norm).value}")
    lower, upper = rr.output_range(network, case.domain)
    for output, (least, most) in enumerate(zip(lower.flat, upper.flat, strict=True)):
        print(f"output {output}: [{least}, {most}]")
    print("the property holds" if rr.check_property(network, case.domain, case.unsafe) else "the property is violated")
