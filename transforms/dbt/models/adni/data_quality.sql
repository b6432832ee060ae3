{{ count_set_aside(ref('adni_visits'), "'adnimerge'") }}
