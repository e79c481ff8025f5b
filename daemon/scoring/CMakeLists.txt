# What the CPU and CUDA kernels have in common.
evolvd_layer(ev_scoring ev_base)
