//! Keystone's service catalog.

use osauth::{EndpointFilters, InterfaceType};
use serde::Deserialize;

use super::Service;

/// Every member is optional, so that an odd entry for a service that we never call does no harm.
#[derive(Debug, Default, Deserialize)]
pub struct Catalog(Vec<Entry>);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Entry {
    r#type: String,
    endpoints: Vec<Endpoint>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Endpoint {
    interface: String,
    region: String,
    region_id: String,
    url: String,
}

impl Catalog {
    /// The URL at the first interface that has one.
    pub fn find(&self, service: Service, filters: &EndpointFilters) -> Option<&str> {
        Some(&self.endpoint(service, filters)?.url)
    }

    /// Of the endpoint that `find` chooses.
    pub fn region_id(&self, service: Service, filters: &EndpointFilters) -> Option<&str> {
        Some(&self.endpoint(service, filters)?.region_id)
    }

    /// At any interface, in the region of `filters`.
    pub fn has(&self, service: Service, filters: &EndpointFilters) -> bool {
        let interfaces = [InterfaceType::Public, InterfaceType::Internal, InterfaceType::Admin];
        interfaces.into_iter().any(|it| self.find_at(service, it, filters).is_some())
    }

    /// As the stock provider looks: under one type only, and in no other region than the given one.
    pub fn lists_for_stock(
        &self,
        service: Service,
        interface: InterfaceType,
        region: &str,
    ) -> bool {
        let kind = service.catalog_types().next();
        let entries = self.0.iter().filter(|entry| Some(entry.r#type.as_str()) == kind);
        entries.flat_map(|entry| &entry.endpoints).any(|endpoint| {
            interface == endpoint.interface
                && ["", endpoint.region.as_str(), endpoint.region_id.as_str()].contains(&region)
        })
    }

    fn endpoint(&self, service: Service, filters: &EndpointFilters) -> Option<&Endpoint> {
        filters.interfaces.iter().find_map(|interface| self.find_at(service, *interface, filters))
    }

    /// The first endpoint in the region, or else one that belongs to no region.
    fn find_at(
        &self,
        service: Service,
        interface: InterfaceType,
        filters: &EndpointFilters,
    ) -> Option<&Endpoint> {
        let candidates = || {
            let entries = service
                .catalog_types()
                .flat_map(|name| self.0.iter().filter(move |entry| entry.r#type == name));
            let endpoints = entries.flat_map(|entry| &entry.endpoints);
            endpoints.filter(|endpoint| interface == endpoint.interface)
        };
        let in_region = |endpoint: &&Endpoint| {
            filters
                .region
                .as_ref()
                .is_none_or(|region| [&endpoint.region, &endpoint.region_id].contains(&region))
        };
        let global =
            |endpoint: &&Endpoint| endpoint.region.is_empty() && endpoint.region_id.is_empty();
        candidates().find(in_region).or_else(|| candidates().find(global))
    }
}

#[cfg(test)]
mod tests {
    use osauth::InterfaceType::{Admin, Internal, Public};
    use serde_json::json;

    use super::*;

    fn host(service: Service, interface: InterfaceType, region: Option<&str>) -> Option<String> {
        let catalog = json!([
            {"type": "dns"},
            {"type": "image", "endpoints": [
                {"interface": "public", "region": "east", "url": "https://east"},
                {"interface": "public", "region_id": "west", "url": "https://west"},
                {"interface": "internal", "region": "west", "url": "https://inside"},
            ]},
            {"type": "block-storage", "endpoints": [{"interface": "public", "url": "https://global"}]},
            {"type": "volumev3", "endpoints": [{"interface": "public", "region": "east", "url": "https://v3"}]},
        ]);
        let mut filters = EndpointFilters::default().with_interfaces(interface);
        filters.region = region.map(str::to_owned);
        let catalog = Catalog::deserialize(catalog).unwrap();
        Some(catalog.find(service, &filters)?.replace("https://", ""))
    }

    #[test]
    fn region_and_interface_choose_the_endpoint() {
        assert_eq!(host(Service::Glance, Public, None).unwrap(), "east");
        assert_eq!(host(Service::Glance, Public, Some("west")).unwrap(), "west");
        assert_eq!(host(Service::Glance, Internal, Some("west")).unwrap(), "inside");
    }

    #[test]
    fn another_region_or_interface_never_stands_in() {
        assert_eq!(host(Service::Glance, Public, Some("north")), None);
        assert_eq!(host(Service::Glance, Admin, None), None);
    }

    #[test]
    fn cinder_has_two_names_and_an_endpoint_may_have_no_region() {
        assert_eq!(host(Service::Cinder, Public, Some("east")).unwrap(), "v3");
        assert_eq!(host(Service::Cinder, Public, Some("west")).unwrap(), "global");
    }
}
