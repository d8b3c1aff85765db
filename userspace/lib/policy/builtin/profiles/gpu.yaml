# Computing and rendering with NVIDIA's, AMD's and Intel's drivers, and WSL's. The display stays closed.
files:
  device:
    - /dev/{nvidiactl,nvidia-uvm,nvidia-uvm-tools,nvidia?,nvidia??,kfd,dxg}
    - /dev/dri/renderD*
