import base64
import os

import boto3
import httpx
import pytest
from moto.server import ThreadedMotoServer

REGION = "us-east-1"
SCRIPT = """#!/bin/bash
set -euo pipefail
JOIN_TOKEN={token}
curl -fsS -o /usr/local/bin/kubelet "https://{host}/release/v1.29.6/kubelet"
/etc/eks/bootstrap.sh {cluster} --kubelet-extra-args '--node-labels=pool=gpu --v=2'
"""


@pytest.fixture(scope="session")
def moto_url():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch, moto_url):
    for name in list(os.environ):
        if name.startswith(("AWS_", "FLEETDIFF_")):
            monkeypatch.delenv(name)
    settings = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_ENDPOINT_URL": moto_url,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
        "no_proxy": "*",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


class Account:
    """Sets up a fleet in moto."""

    def __init__(self, region=REGION, session=None):
        session = session or boto3.Session()
        self.region = region
        self.ec2, self.autoscaling = session.client("ec2", region), session.client("autoscaling", region)
        self.image = self.ec2.register_image(Name="k8s-node-20260112", Architecture="x86_64")["ImageId"]

    def template(self, name, cluster, host="artifacts.example", **data):
        script = SCRIPT.format(token=f"made-up-{cluster}", host=host, cluster=cluster)
        user_data = base64.b64encode(script.encode()).decode()
        data = {"ImageId": self.image, "InstanceType": "m5.large", "UserData": user_data, **data}
        self.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
        return {"LaunchTemplateName": name, "Version": "$Latest"}

    def group(self, name, letters, size=0, tags=None, **source):
        self.autoscaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            MinSize=0,
            MaxSize=9,
            DesiredCapacity=size,
            AvailabilityZones=[self.region + letter for letter in letters],
            Tags=[{"Key": key, "Value": value, "PropagateAtLaunch": True} for key, value in (tags or {}).items()],
            **source,
        )

    def zones(self, size=0, **hosts):
        """A cluster in each of three zones, told apart by their user data alone."""
        for letter in "abc":
            name = f"train-{self.region}{letter}"
            template = self.template(name, name, hosts.get(letter, "artifacts.example"))
            self.group(name, letter, size, LaunchTemplate=template)

    def instance_ids(self):
        reservations = self.ec2.describe_instances()["Reservations"]
        return sorted(instance["InstanceId"] for each in reservations for instance in each["Instances"])


@pytest.fixture
def empty_aws(moto_url):
    return lambda: httpx.post(f"{moto_url}/moto-api/reset", trust_env=False).raise_for_status()


@pytest.fixture
def account_in(empty_aws):
    empty_aws()
    return Account


@pytest.fixture
def account(account_in):
    return account_in()
