"""Names, less what a tool generated."""

import re

# What Terraform, EKS, Karpenter and CloudFormation append to a name.
_SUFFIX = re.compile(r"[-_]?\d{14}\w{0,255}$|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$|-[A-Z0-9]{12,13}$")
# Also shorter hashes, and CloudFormation's in mixed case.
_RESOURCE_SUFFIX = re.compile(r"-\d{9,13}$|-(?=(?:[a-z]*[A-Z0-9]){4})[A-Za-z0-9]{12,13}$")


def pool_name(group: str) -> str:
    return _SUFFIX.sub("", group) or group


def resource_name(name: str) -> str:
    if name.startswith("eks-cluster-sg-"):
        return name.rstrip("0123456789").removesuffix("-")
    return _RESOURCE_SUFFIX.sub("", pool_name(name)) or name
