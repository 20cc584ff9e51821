subdir('cpu')
subdir('vulkan')
subdir('cuda')
