//! Writes an inventory so that two snapshots differ only where the cloud did.

use machineguard_model::openstack::NeutronResource;

use crate::inventory::{Inventory, Project, Region};

impl Inventory {
    pub fn to_yaml(&self) -> Result<String, serde_saphyr::SerializeError> {
        // Folding would make a long name's line depend on its length.
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(self, options)
    }

    /// Orders every list, and drops the records that overlapping listings repeat.
    pub fn sort(&mut self) {
        self.aws.sort_by_cached_key(Region::audience);
        self.openstack.sort_by_cached_key(Project::audience);
        self.aws.iter_mut().for_each(Region::sort);
        self.openstack.iter_mut().for_each(Project::sort);
    }
}

impl Region {
    fn sort(&mut self) {
        for kind in self.instance_types.iter_mut().flatten() {
            kind.architectures.sort();
            kind.boot_modes.sort();
            sort(&mut kind.placement_strategies, String::clone);
            sort(&mut kind.usage_classes, String::clone);
        }
        self.route_tables.iter_mut().flatten().for_each(|table| table.subnets.sort());
        self.kms_keys.iter_mut().flatten().for_each(|key| key.names.sort());
        self.offerings.iter_mut().flatten().for_each(|(_, zones)| zones.sort());
        for names in [&mut self.zones, &mut self.key_pairs, &mut self.instance_profiles] {
            sort(names, String::clone);
        }
        sort(&mut self.images, |image| image.id.clone());
        sort(&mut self.instance_types, |kind| kind.name.clone());
        sort(&mut self.subnets, |subnet| subnet.id.clone());
        sort(&mut self.security_groups, |group| group.id.clone());
        sort(&mut self.placement_groups, |group| group.name.clone());
        sort(&mut self.capacity_reservations, |reservation| reservation.id.clone());
        sort(&mut self.kms_keys, |key| key.names.clone());
        sort(&mut self.load_balancers, |balancer| (balancer.name.clone(), balancer.kind.clone()));
        sort(&mut self.route_tables, |table| table.id.clone());
        sort(&mut self.dedicated_hosts, |host| host.id.clone());
        sort(&mut self.instances, |instance| instance.id.clone());
    }
}

impl Project {
    fn sort(&mut self) {
        self.images.iter_mut().flatten().for_each(|image| image.tags.sort());
        sort(&mut self.images, |image| (image.name.clone(), image.id.clone()));
        sort(&mut self.flavors, |flavor| (flavor.name.clone(), flavor.id.clone()));
        sort(&mut self.servers, |server| server.id.clone());
        for port in self.ports.iter_mut().flatten() {
            port.addresses.sort();
            port.tags.sort();
        }
        sort(&mut self.ports, |port| (port.name.clone(), port.id.clone()));
        for names in [
            &mut self.compute_zones,
            &mut self.volume_zones,
            &mut self.key_pairs,
            &mut self.floating_ips,
            &mut self.network_extensions,
        ] {
            sort(names, String::clone);
        }
        sort(&mut self.volume_types, |kind| (kind.name.clone(), kind.id.clone()));
        sort(&mut self.server_groups, |group| (group.name.clone(), group.id.clone()));
        for subnet in self.subnets.iter_mut().flatten() {
            sort(&mut subnet.allocation_pools, |pool| pool.start);
        }
        for section in [&mut self.networks, &mut self.subnets, &mut self.security_groups] {
            section.iter_mut().flatten().for_each(|resource| resource.tags.sort());
            sort(section, |NeutronResource { name, id, .. }| (name.clone(), id.clone()));
        }
    }
}

fn sort<T: PartialEq, K: Ord>(section: &mut Option<Vec<T>>, key: impl Fn(&T) -> K) {
    if let Some(records) = section {
        records.sort_by_cached_key(key);
        records.dedup();
    }
}
