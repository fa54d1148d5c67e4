kind: KubeletConfiguration
maxPods: 110
