subdir('vulkan')
subdir('cuda')
