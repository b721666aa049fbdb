apiVersion: v1
binaryData:
  members.json.gz: H4sIAAAAAAAA/4zSy27qMBAG4P15jFlH3AQc8K43qiKQENCKCrFwnElwE+zUHnMJ4t2rUFWkEFG2Y+v3NzOe7yEy2qXAADyIpQqAwYNWoYyGPAUPtP+Bgiyw+R4UX6FNuUBgYJc6P85LwCDUTgXggSW+yrM2rdlTxuMMPMCttIQBMDIOPUgNHitSRd+lg3ctODUopHa2kO06tjd96U3Lsp06anhiEQ6LPPqyuwmatRR4c28b9AuvVxvZZDcZ7sADoRWhImCwfa92x/L5/znpD8KdENopulkSYMhdQgXNzHzGg8f+W8ksOInltbH/ovn57ZOvr/2bUSsZGU5YQIndYGRbg/UlKpAR2nxgzVozFDUM2z5v1Jr19tmyjM9FhTtaaiMzTlKrStyxFakLfzRxltCMdVK2yZPyBxVVR/37+mu3ZEWLf18BAAD//9HWYwgGAwAA
data:
  digest: b01434c5eef34e96019ec6c907f70ddf
  result: ok
  version: "1"
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-26T07:04:00Z"
  labels:
    reconcile/inventory: shop
  name: reconcile-shop
  namespace: shop
  resourceVersion: "219"
  uid: 72e664b2-0945-4e9d-8b6b-26666f8f918d
