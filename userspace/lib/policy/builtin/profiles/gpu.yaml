# Computing and rendering with NVIDIA's, AMD's and Intel's drivers, and WSL's. The display stays closed.
files:
  device:
    - /dev/{nvidiactl,nvidia-uvm,nvidia-uvm-tools,nvidia?,nvidia??,kfd,dxg}
    - /dev/dri/renderD*
  list: [/dev/dri]
  # How the drivers' libraries find the cards
  read:
    - /etc/{OpenCL,vulkan,glvnd,drirc,nvidia}
    - /proc/{driver/nvidia,modules}
    - /sys/{bus/pci/devices,class/drm,class/kfd,dev/char,devices/pci*,devices/virtual/kfd,module/nvidia*,module/amdgpu}
env:
  keep: [CUDA_HOME, CUDA_PATH, CUDA_DEVICE_ORDER, CUDA_LAUNCH_BLOCKING, "*_VISIBLE_DEVICES", ROCM_PATH, HSA_*, ZE_*,
         PYTORCH_*_CONF, TORCH_CUDA_ARCH_LIST]
  # Compiled kernels
  set:
    CUDA_CACHE_PATH: $CACHE/cuda
    TRITON_HOME: $CACHE/triton
    CUPY_CACHE_DIR: $CACHE/cupy
    MIOPEN_USER_DB_PATH: $CACHE/miopen
    MIOPEN_CUSTOM_CACHE_DIR: $CACHE/miopen
