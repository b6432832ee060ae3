{{ metavision_ventilation(source('staged', 'procedureevents')) }}
