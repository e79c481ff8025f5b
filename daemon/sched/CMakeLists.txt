evolvd_layer(ev_sched ev_learn ev_store PkgConfig::UV)
