"""A proof in rationals that a partition is right. It uses none of the core."""

from relu_regions.verification.proof import Verification, verify

__all__ = ["Verification", "verify"]
