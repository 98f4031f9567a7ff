"""A classic load balancer, and a network one with a target group of each type."""

from bed.aws.moto import Moto

CLASSIC, NETWORK = "classic-api", "network-api"
REFERENCES = [{"name": CLASSIC, "type": "classic"}, {"name": NETWORK, "type": "network"}]


class Balancers:
    def __init__(self, moto: Moto) -> None:
        self._elb, self._v2 = moto.client("elb"), moto.client("elbv2")
        subnets = list(moto.subnets.values())
        listener = {"Protocol": "tcp", "LoadBalancerPort": 6443, "InstancePort": 6443}
        self._elb.create_load_balancer(
            LoadBalancerName=CLASSIC, Listeners=[listener], Subnets=subnets
        )
        made = self._v2.create_load_balancer(Name=NETWORK, Type="network", Subnets=subnets)
        self._groups = []
        for target_type, port in (("instance", 6443), ("ip", 22623)):
            group = self._v2.create_target_group(
                Name=target_type,
                TargetType=target_type,
                Protocol="TCP",
                Port=port,
                VpcId=moto.vpc_id,
            )["TargetGroups"][0]["TargetGroupArn"]
            self._v2.create_listener(
                LoadBalancerArn=made["LoadBalancers"][0]["LoadBalancerArn"],
                Protocol="TCP",
                Port=port,
                DefaultActions=[{"Type": "forward", "TargetGroupArn": group}],
            )
            self._groups.append(group)

    def members(self) -> set[str]:
        """Of the classic one."""
        found = self._elb.describe_load_balancers()["LoadBalancerDescriptions"][0]
        return {instance["InstanceId"] for instance in found["Instances"]}

    def targets(self) -> set[str]:
        """The instance ids and addresses of the network one."""
        replies = [self._v2.describe_target_health(TargetGroupArn=arn) for arn in self._groups]
        return {t["Target"]["Id"] for reply in replies for t in reply["TargetHealthDescriptions"]}
