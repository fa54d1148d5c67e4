"""A simulated node's configuration files. Several hold its address, its name or its cluster's endpoint."""

import hashlib

from fleetdiff.demo.setup import REGION, Zone, digest

_SHARED = {
    "/etc/containerd/config.toml": """version = 2
state = "/run/containerd"

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.example.com/pause:3.9"
  max_concurrent_downloads = 6

[plugins."io.containerd.grpc.v1.cri".containerd]
  default_runtime_name = "nvidia"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
  BinaryName = "/usr/bin/nvidia-container-runtime"
  SystemdCgroup = true
""",
    "/etc/docker/daemon.json": '{"bridge": "none", "log-driver": "journald", "max-concurrent-downloads": 10}\n',
    "/etc/resolv.conf": "search ec2.internal\nnameserver 10.0.0.2\noptions edns0 timeout:1\n",
    "/etc/sysctl.d/80-node.conf": "vm.overcommit_memory = 1\nkernel.panic = 10\nfs.inotify.max_user_watches = 524288\n",
    "/etc/modprobe.d/nvidia.conf": "options nvidia NVreg_EnableGpuFirmware=0\nblacklist nouveau\n",
}


def node_files(zone: Zone, node_id: str, hostname: str, address: str, flags: str) -> dict[str, dict[str, str]]:
    texts = _SHARED | {
        "/etc/hosts": f"127.0.0.1 localhost\n::1 ip6-localhost\n{address} {hostname}.ec2.internal {hostname}\n",
        "/etc/default/kubelet": (
            f'KUBELET_ARGS="--config=/var/lib/kubelet/config.yaml --node-ip={address} '
            f"--hostname-override={hostname}.ec2.internal --node-labels=pool={zone.pool},cluster={zone.cluster} "
            f'{flags}"\n'
        ),
        "/var/lib/kubelet/config.yaml": f"""apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDNS: [172.20.0.10]
providerID: aws:///{zone.name}/{node_id}
kubeReserved: {{cpu: 310m, memory: 8362Mi}}
evictionHard: {{memory.available: 200Mi, nodefs.available: 10%}}
""",
        "/etc/kubernetes/cluster.env": f"CLUSTER={zone.cluster}\nAWS_REGION={REGION}\nENDPOINT={zone.endpoint}\n",
    }
    files = {
        path: {"sha256": hashlib.sha256(text.encode()).hexdigest(), "mode": "0644", "text": text}
        for path, text in texts.items()
    }
    files["/etc/kubernetes/pki/ca.crt"] = {"sha256": digest(zone.authority), "mode": "0644"}
    return files
