// An HSM cluster with a user and a KMS key store, kept by Muster. Run: npm install && npx cdk deploy
import { App, ArnFormat, CfnOutput, CfnParameter, CustomResource, Duration, Stack } from "aws-cdk-lib";

const stack = new Stack(new App(), "Payments");
const subnets = new CfnParameter(stack, "SubnetIds", { type: "List<AWS::EC2::Subnet::Id>", description: "Subnets of one VPC, in two zones" });
const instance = new CfnParameter(stack, "InstanceId", { description: "The output of infra/activation-instance.json" });

const serviceToken = stack.formatArn({
  service: "lambda",
  resource: "function",
  resourceName: "muster-custom-resource",
  arnFormat: ArnFormat.COLON_RESOURCE_NAME,
});

// The properties are the fields of a Muster document.
function muster(id: string, kind: string, name: string, spec: object): CustomResource {
  return new CustomResource(stack, id, {
    resourceType: "Custom::Muster",
    serviceToken,
    serviceTimeout: Duration.hours(1),
    properties: { kind, name, spec },
  });
}

const cluster = muster("Cluster", "cloudhsm.Cluster", "payments", {
  hsmType: "hsm2m.medium",
  mode: "FIPS",
  subnetIds: subnets.valueAsList,
  hsmCount: 2, // billed by the hour
  activation: { instanceId: instance.valueAsString },
});

// Ref gives the address, so the stack orders the resources as Muster does.
const clusterId = { fromResource: cluster.ref, output: "id" };
const user = muster("Tokenizer", "cloudhsm.User", "tokenizer", { clusterId, role: "crypto-user" });
const keyStore = muster("KeyStore", "cloudhsm.KeyStore", "payments", { clusterId });

new CfnOutput(stack, "PasswordArn", { value: user.getAttString("password") });
new CfnOutput(stack, "CustomKeyStoreId", { value: keyStore.getAttString("customKeyStoreId") });
